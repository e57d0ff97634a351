"""The kernels built for AVX2. They are imported by their plain names in `fastboost._core`."""
