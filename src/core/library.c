#include "core/library.h"

#include <dlfcn.h>

#include "core/host.h"

static void *require_loaded(void *address) {
    if (!address)
        md_raise(FAULT_LIBRARY, "Training needs OpenBLAS and XGBoost on the database server.",
                 "could not load a library: %s", dlerror());
    return address;
}

void *library_open(const char *file) {
    return require_loaded(dlopen(file, RTLD_NOW | RTLD_LOCAL));
}

void *library_symbol(void *library, const char *name) {
    return require_loaded(dlsym(library, name));
}
