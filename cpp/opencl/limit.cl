// Moving a case's bytes and nothing else.

// The last vector may run into the buffer's guard.
FIXED_SIZE kernel void limit_read(OPERAND(input), OPERAND(sink), ulong bytes, ulong pitch) {
  Words mixed = 0;
  FOR_EACH_STEP(first, pitch) {
    Words loaded[DEPTH];
    load_step(loaded, ARRAY(Words, input), first, pitch,
              (bytes + sizeof(Words) - 1) / sizeof(Words));
    UNROLLED for (int run = 0; run < DEPTH; ++run) mixed ^= loaded[run];
  }
  // All but never true, yet it makes every lane's reads happen.
  if (any(mixed == 0x9E3779B9)) *ARRAY(uint, sink) = 0;
}

FIXED_SIZE kernel void limit_copy(OPERAND(input), OPERAND(output), ulong bytes, ulong pitch) {
  FOR_EACH_STEP(first, pitch) {
    Words words[DEPTH];
    load_step(words, ARRAY(Words, input), first, pitch, bytes / sizeof(Words));
    store_step(words, ARRAY(Words, output), first, pitch, bytes / sizeof(Words));
  }
  FOR_EACH_LEFTOVER(index, ushort, bytes)
  ARRAY(ushort, output)[index] = ARRAY(ushort, input)[index];
}
