"""Start Ray, and run trainings and tasks on it."""
