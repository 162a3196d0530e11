// The three ways to fold each chunk of each line into one result. DEPTH loads are in flight at once.

#include "fold_rows.h"
#include "fold_columns.h"
#include "fold_slabs.h"
