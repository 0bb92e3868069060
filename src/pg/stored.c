#include "postgres.h"

#include "common/cryptohash.h"
#include "libpq/pqformat.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#include "pg/stored.h"

/* After the length word. The body then starts 64 bytes into the value. */
typedef struct Header {
    char magic[4];
    uint32 format;
    uint8 reserved[20];
    Digest digest;
} Header;

#define BODY_OFFSET (VARHDRSZ + sizeof(Header))

Digest digest_of(const void *bytes, size_t size) {
    pg_cryptohash_ctx *hash = pg_cryptohash_create(PG_SHA256);
    Digest digest;

    if (pg_cryptohash_init(hash) < 0 || pg_cryptohash_update(hash, bytes, size) < 0 ||
        pg_cryptohash_final(hash, digest.bytes, DIGEST_BYTES) < 0)
        md_raise(FAULT_LIBRARY, NULL, "could not compute SHA-256: %s", pg_cryptohash_error(hash));
    pg_cryptohash_free(hash);
    return digest;
}

static Digest digest_of_body(const bytea *value) {
    return digest_of((const uint8 *)value + BODY_OFFSET, VARSIZE(value) - BODY_OFFSET);
}

static void require_size(const StoredKind *kind, size_t size) {
    if (size > MAX_STORED_BYTES)
        md_raise(FAULT_LIMIT, "Use fewer features, fewer reference rows or a smaller network.",
                 "the %s takes %zu MB, and at most %zu MB can be stored", kind->subject, size >> 20,
                 MAX_STORED_BYTES >> 20);
}

bytea *stored_encode(const StoredKind *kind, void *working) {
    Codec codec = {.subject = kind->subject};
    Header header = {.format = kind->format};

    kind->codec(&codec, working);
    require_size(kind, BODY_OFFSET + codec.at);

    bytea *value = palloc0(BODY_OFFSET + codec.at);

    SET_VARSIZE(value, BODY_OFFSET + codec.at);
    codec =
        (Codec){.subject = kind->subject, .bytes = (uint8 *)value + BODY_OFFSET, .size = codec.at};
    kind->codec(&codec, working);
    memcpy(header.magic, kind->magic, sizeof(header.magic));
    header.digest = digest_of_body(value);
    memcpy(VARDATA(value), &header, sizeof(header));
    return value;
}

static Header header_of(const StoredKind *kind, const bytea *value) {
    static const Header blank;
    Codec codec = {.subject = kind->subject};
    Header header;

    codec_require(&codec, VARSIZE_ANY_EXHDR(value) >= sizeof(header), "length");
    memcpy(&header, VARDATA_ANY(value), sizeof(header));
    codec_require(&codec, memcmp(header.magic, kind->magic, sizeof(header.magic)) == 0,
                  "signature");
    if (header.format != kind->format)
        md_raise(FAULT_METHOD, "It may come from a later mdrift: upgrade this one.",
                 "the %s has format %u, and this mdrift reads format %u", kind->subject,
                 header.format, kind->format);
    codec_require(&codec, memcmp(header.reserved, blank.reserved, sizeof(blank.reserved)) == 0,
                  "header");
    return header;
}

Digest stored_digest(const StoredKind *kind, Datum value) {
    const bytea *start = (const bytea *)DatumGetPointer(value);

    if (VARATT_IS_EXTENDED(start))
        start = PG_DETOAST_DATUM_SLICE(value, 0, sizeof(Header));
    return header_of(kind, start).digest;
}

void *stored_decode(const StoredKind *kind, Datum value) {
    bytea *whole = (bytea *)PG_DETOAST_DATUM_COPY(value);
    void *working = palloc0(kind->size);

    header_of(kind, whole);
    kind->codec(&(Codec){.subject = kind->subject,
                         .reading = true,
                         .bytes = (uint8 *)whole + BODY_OFFSET,
                         .size = VARSIZE(whole) - BODY_OFFSET},
                working);
    return working;
}

Datum stored_admit(const StoredKind *kind, bytea *bytes) {
    Header header = header_of(kind, bytes);

    require_size(kind, VARSIZE(bytes));

    Digest digest = digest_of_body(bytes);

    codec_require(&(Codec){.subject = kind->subject},
                  memcmp(digest.bytes, header.digest.bytes, DIGEST_BYTES) == 0, "checksum");

    MemoryContext scratch =
        AllocSetContextCreate(CurrentMemoryContext, "mdrift input", ALLOCSET_DEFAULT_SIZES);
    MemoryContext previous = MemoryContextSwitchTo(scratch);

    stored_decode(kind, PointerGetDatum(bytes));
    MemoryContextSwitchTo(previous);
    MemoryContextDelete(scratch);
    return PointerGetDatum(bytes);
}

Datum stored_in(const StoredKind *kind, const char *string) {
    string += strspn(string, " \t\r\n");
    if (strncmp(string, "\\x", 2) != 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
                errmsg("invalid input syntax for a %s", kind->subject),
                errhint("Its text form is \\x and then hexadecimal digits."));
    return stored_admit(kind,
                        DatumGetByteaP(DirectFunctionCall1(byteain, CStringGetDatum(string))));
}

Datum stored_receive(const StoredKind *kind, StringInfo message) {
    return stored_admit(kind,
                        DatumGetByteaP(DirectFunctionCall1(bytearecv, PointerGetDatum(message))));
}

/* Always hexadecimal, whatever bytea_output says. */
Datum stored_out(Datum value) {
    bytea *bytes = DatumGetByteaPP(value);
    size_t size = VARSIZE_ANY_EXHDR(bytes);
    char *string = palloc(2 * size + 3);

    string[0] = '\\';
    string[1] = 'x';
    string[2 + hex_encode(VARDATA_ANY(bytes), size, string + 2)] = '\0';
    return CStringGetDatum(string);
}
