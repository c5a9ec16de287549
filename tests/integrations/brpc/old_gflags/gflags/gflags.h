// Stands in for gflags 2.1, which has no DEFINE_uint32.
