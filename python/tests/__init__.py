"""Tests of the installed package. `.ci/python` runs them."""
