"""Functions with the names, signatures, results and return types of scikit-learn's metrics."""
