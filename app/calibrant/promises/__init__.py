"""The kinds of promise. Each is one class, which is fitted, decides answers, and says which of them failed it."""
