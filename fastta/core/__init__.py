"""What every layer uses: tensors, options, checks, devices and the compiled kernels."""
