constexpr int kTile = 16;
const dim3 kBlock(kTile, kTile);

dim3 grid(int n) { return dim3((n + kTile - 1) / kTile, (n + kTile - 1) / kTile); }

// Each block computes one tile of c, from tiles of a and b that it holds in shared memory.
__global__ void matmul(int n, const float* a, const float* b, float* c) {
  __shared__ float a_tile[kTile][kTile], b_tile[kTile][kTile];
  const int x = threadIdx.x, y = threadIdx.y;
  const int row = blockIdx.y * kTile + y, column = blockIdx.x * kTile + x;
  float total = 0;
  for (int start = 0; start < n; start += kTile) {
    a_tile[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0;
    b_tile[y][x] = column < n && start + y < n ? b[(start + y) * n + column] : 0;
    __syncthreads();
    // A sum for each tile rounds less than one long chain of additions does.
    float part = 0;
    for (int p = 0; p < kTile; ++p) part += a_tile[y][p] * b_tile[p][x];
    total += part;
    __syncthreads();
  }
  if (row < n && column < n) c[row * n + column] = total;
}
