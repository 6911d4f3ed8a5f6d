"""Progress, figures, tables and TensorBoard."""
