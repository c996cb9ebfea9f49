/* The one declaration that QuickJS needs and its crate's headers lack. */
#include <stdlib.h>
size_t malloc_usable_size(void *);
