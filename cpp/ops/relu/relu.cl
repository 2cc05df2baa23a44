// ReLU on codes read as signed integers, as in ops/relu/formula.h, so that it needs no cl_khr_fp16.

#if CODE_BITS == 32
#define CODE int
#else
#define CODE short
#endif
#define RELU(codes) ((codes) > (CODE)(MINUS_INFINITY) ? (codes) : (CODE)0)

Words relu_words(Words words) {
#if CODE_BITS == 32
  return VECTOR(as_uint, LANES)(RELU(VECTOR(as_int, LANES)(words)));
#elif LANES == 4
  return as_uint4(RELU(as_short8(words)));
#else
  return (Words)(as_uint8(RELU(as_short16(words.lo))), as_uint8(RELU(as_short16(words.hi))));
#endif
}

FIXED_SIZE kernel void relu_codes(OPERAND(input), OPERAND(output), ulong bytes, ulong pitch) {
  FOR_EACH_STEP(first, pitch) {
    Words words[DEPTH];
    load_step(words, ARRAY(Words, input), first, pitch, bytes / sizeof(Words));
    UNROLLED for (int run = 0; run < DEPTH; ++run) words[run] = relu_words(words[run]);
    store_step(words, ARRAY(Words, output), first, pitch, bytes / sizeof(Words));
  }
  FOR_EACH_LEFTOVER(index, CODE, bytes) {
    ARRAY(CODE, output)[index] = RELU(ARRAY(CODE, input)[index]);
  }
}
