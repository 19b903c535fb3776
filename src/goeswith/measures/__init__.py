"""One definition of each association measure and evaluation metric."""
