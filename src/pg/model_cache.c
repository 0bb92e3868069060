/* Decoded models by digest, most recently used first. */
#include "postgres.h"

#include "lib/ilist.h"
#include "utils/memutils.h"

#include "pg/model_type.h"

#define MAX_CACHED_BYTES ((size_t)128 * 1024 * 1024)
#define MAX_CACHED_MODELS 64

/* Kept whatever their size, so that a query can use two models side by side. */
#define MIN_CACHED_MODELS 2

typedef struct Entry {
    dlist_node node;
    MemoryContext context;
    Digest digest;
    Scorer *scorer;
} Entry;

static dlist_head entries = DLIST_STATIC_INIT(entries);

static void remove_entry(Entry *entry) {
    dlist_delete(&entry->node);
    MemoryContextDelete(entry->context);
}

Scorer *model_cache_find(const Digest *digest) {
    dlist_iter iterator;

    dlist_foreach (iterator, &entries) {
        Entry *entry = dlist_container(Entry, node, iterator.cur);

        if (memcmp(entry->digest.bytes, digest->bytes, DIGEST_BYTES) != 0)
            continue;
        if (entry->scorer->unfinished) {
            remove_entry(entry);
            return NULL;
        }
        dlist_move_head(&entries, &entry->node);
        return entry->scorer;
    }
    return NULL;
}

static void evict(void) {
    dlist_mutable_iter iterator;
    size_t bytes = 0;
    int count = 0;

    dlist_foreach_modify (iterator, &entries) {
        Entry *entry = dlist_container(Entry, node, iterator.cur);

        bytes += MemoryContextMemAllocated(entry->context, true);
        if (++count > MIN_CACHED_MODELS && (bytes > MAX_CACHED_BYTES || count > MAX_CACHED_MODELS))
            remove_entry(entry);
    }
}

Scorer *model_cache_get(const Digest *digest, Datum value) {
    Scorer *scorer = model_cache_find(digest);

    if (scorer)
        return scorer;

    /* The entry outlives the statement only once it is whole. */
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "mdrift model", ALLOCSET_SMALL_SIZES);
    MemoryContext previous = MemoryContextSwitchTo(context);
    Entry *entry = palloc0(sizeof(Entry));

    entry->context = context;
    entry->digest = *digest;
    entry->scorer = scorer_create(stored_decode(&model_kind, value));
    MemoryContextSwitchTo(previous);
    MemoryContextSetParent(context, TopMemoryContext);
    dlist_push_head(&entries, &entry->node);
    evict();
    return entry->scorer;
}
