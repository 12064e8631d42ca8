// Some kernels of the .cu files here, as loops in C.

void uneven_gather(float *out, const int *lengths, const float *table, int size, int count)
{
    for (int i = 0; i < count; i++) {
        float sum = 0;
        unsigned state = i;
        for (int k = 0; k < lengths[i]; k++) {
            state = state * 1664525 + 1013904223;
            sum += table[state >> 8 & (size - 1)];
        }
        out[i] = sum;
    }
}

void sparse_product(float *out, const int *starts, const int *columns, const float *entries,
                    const float *x, int rows)
{
    for (int row = 0; row < rows; row++) {
        float sum = 0;
        for (int j = starts[row]; j < starts[row + 1]; j++)
            sum += entries[j] * x[columns[j]];
        out[row] = sum;
    }
}

void uneven_branch(float *out, const int *starts, const int *columns, const float *entries,
                   const float *x, int rows)
{
    for (int row = 0; row < rows; row++) {
        float sum = 0;
        for (int j = starts[row]; j < starts[row + 1]; j++)
            if (columns[j] >= 0)
                sum += entries[j] * x[columns[j]];
        out[row] = sum;
    }
}

void uneven_update(float *out, const int *starts, const int *columns, const float *entries,
                   const float *x, int rows)
{
    for (int row = 0; row < rows; row++) {
        out[row] = 0;
        for (int j = starts[row]; j < starts[row + 1]; j++)
            out[row] += entries[j] * x[columns[j]];
    }
}
