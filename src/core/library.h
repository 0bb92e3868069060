/*
 * Shared libraries that are loaded on first need. OpenBLAS and XGBoost cost a connection some
 * 14 ms and much address space, and scoring uses neither.
 */
#ifndef MDRIFT_CORE_LIBRARY_H
#define MDRIFT_CORE_LIBRARY_H

void *library_open(const char *file);
void *library_symbol(void *library, const char *name);

/* Set the member of `table` that is named after a function to that function. */
#define LIBRARY_BIND(library, table, name)                                                         \
    ((table).name = (__typeof__(&(name)))library_symbol(library, #name))

#endif
