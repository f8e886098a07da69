"""Multiple imputation, and pooling the analyses of its completed tables."""
