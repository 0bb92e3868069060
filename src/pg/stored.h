/*
 * The envelope of mdrift's stored values: a kind, a format version, and the SHA-256 of the body.
 *
 * The digest is verified whenever a value enters the server, so it can then stand for the value.
 */
#ifndef MDRIFT_PG_STORED_H
#define MDRIFT_PG_STORED_H

#include "fmgr.h"
#include "lib/stringinfo.h"

#include "core/codec.h"

#define DIGEST_BYTES 32

/* A larger value could not be dumped as text. */
#define MAX_STORED_BYTES ((size_t)480 * 1024 * 1024)

typedef struct Digest {
    uint8 bytes[DIGEST_BYTES];
} Digest;

/* SHA-256. */
Digest digest_of(const void *bytes, size_t size);

typedef struct StoredKind {
    const char *subject; /* "model" */
    char magic[4];
    uint32 format;
    size_t size; /* of the working form */
    void (*codec)(Codec *codec, void *working);
} StoredKind;

bytea *stored_encode(const StoredKind *kind, void *working);

/* The working form, which points into a copy of the value made in the current context. */
void *stored_decode(const StoredKind *kind, Datum value);

/* Reads the header alone, even of a toasted value. */
Digest stored_digest(const StoredKind *kind, Datum value);

/* Check everything about bytes from outside, and return them as a value. */
Datum stored_admit(const StoredKind *kind, bytea *bytes);

/* The bodies of a type's input, receive and output functions. Its send function is byteasend. */
Datum stored_in(const StoredKind *kind, const char *string);
Datum stored_receive(const StoredKind *kind, StringInfo message);
Datum stored_out(Datum value);

#endif
