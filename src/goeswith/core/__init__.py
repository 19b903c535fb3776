"""What every layer stands on: errors, kernels, threads, memory, progress, files and frames."""
