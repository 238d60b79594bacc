import os

# As the command does. On a busy machine BLAS's threads wait on each other for every small product.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
