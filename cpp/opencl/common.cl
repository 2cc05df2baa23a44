// Comes before each of the other files.

// A ring of copies of one buffer. The launch's second dimension names the copy, counting from one.
#define OPERAND(name) global uchar *name##_ring, ulong name##_start, ulong name##_stride
#define ARRAY(Type, name) \
  ((global Type*)(name##_ring + name##_start + (get_global_id(1) - 1) * name##_stride))

#define FIXED_SIZE __attribute__((reqd_work_group_size(WORK_GROUP, 1, 1)))
#define UNROLLED _Pragma("unroll")
#define PASTE(left, right) left##right
#define VECTOR(scalar, lanes) PASTE(scalar, lanes)

#ifdef LANES
// The tuned and the limit kernels move vectors of LANES words. A work-group takes DEPTH
// neighbouring runs of `pitch` vectors, and its items step through all of them together. So a GPU's
// loads coalesce, and on a CPU, where a group has one item, each run is a stream to prefetch.
typedef VECTOR(uint, LANES) Words;

#define FOR_EACH_STEP(first, pitch)                                     \
  for (ulong first = get_group_id(0) * DEPTH * pitch + get_local_id(0), \
             first##_end = get_group_id(0) * DEPTH * pitch + pitch;     \
       first < first##_end; first += WORK_GROUP)

#if ON_CPU && defined(__clang__)
#define PREFETCH(address) __builtin_prefetch((const void*)((ulong)(address) + 1024))
#else
#define PREFETCH(address)
#endif

// Zeros past the end.
void load_step(Words* loaded, global const Words* from, ulong first, ulong pitch, ulong vectors) {
  UNROLLED for (int run = 0; run < DEPTH; ++run) {
    const ulong at = first + run * pitch;
    PREFETCH(from + at);
    loaded[run] = at < vectors ? from[at] : (Words)0;
  }
}

void store_step(const Words* words, global Words* to, ulong first, ulong pitch, ulong vectors) {
  UNROLLED for (int run = 0; run < DEPTH; ++run) {
    const ulong at = first + run * pitch;
#if STREAMS_STORES && defined(__clang__)
    if (at < vectors) __builtin_nontemporal_store(words[run], to + at);
#else
    PREFETCH(to + at);
    if (at < vectors) to[at] = words[run];
#endif
  }
}

// The elements after the last whole vector, which one item takes.
#define FOR_EACH_LEFTOVER(index, Type, bytes)                                  \
  if (get_global_id(0) == 0)                                                   \
    for (ulong index = bytes / sizeof(Words) * (sizeof(Words) / sizeof(Type)); \
         index < bytes / sizeof(Type); ++index)
#endif
