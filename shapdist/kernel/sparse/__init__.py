"""Models with large factors, whose Hessian is too large to factor. Conjugate gradients solve with it."""
