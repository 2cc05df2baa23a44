// A block computes a BM x BN tile of c, and each of its threads a TM x TN part, BK steps at a time.
constexpr int kThreads = (BM / TM) * (BN / TN);

extern "C" __global__ void __launch_bounds__(kThreads)
    sgemm(int n, const float* a, const float* b, float* c) {
  __shared__ float a_tile[BK][BM + 1], b_tile[BK][BN];
  const int x = threadIdx.x % (BN / TN), y = threadIdx.x / (BN / TN);
  a += blockIdx.y * BM * n;
  b += blockIdx.x * BN;
  c += blockIdx.y * BM * n + blockIdx.x * BN;
  float total[TM][TN] = {};
  for (int start = 0; start < n; start += BK) {
    for (int i = threadIdx.x; i < BM * BK; i += kThreads) {
      a_tile[i % BK][i / BK] = a[i / BK * n + start + i % BK];
    }
    for (int i = threadIdx.x; i < BK * BN; i += kThreads) {
      b_tile[i / BN][i % BN] = b[(start + i / BN) * n + i % BN];
    }
    __syncthreads();
#pragma unroll
    for (int p = 0; p < BK; ++p) {
#pragma unroll
      for (int r = 0; r < TM; ++r) {
#pragma unroll
        for (int s = 0; s < TN; ++s) {
          total[r][s] += a_tile[p][y * TM + r] * b_tile[p][s * (BN / TN) + x];
        }
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int r = 0; r < TM; ++r) {
#pragma unroll
    for (int s = 0; s < TN; ++s) c[(y * TM + r) * n + s * (BN / TN) + x] = total[r][s];
  }
}
