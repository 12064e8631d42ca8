extern "C" __global__ void pointer_product(float *out, float *const *a, float *const *b, int side)
{
    int row = blockIdx.y * blockDim.y + threadIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int k = 0; k < side; k++)
        sum += a[row][k] * b[k][column];
    out[row * side + column] = sum;
}
