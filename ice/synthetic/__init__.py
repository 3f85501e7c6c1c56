"""The generated data of the demo and the tests. They say nothing about the real climate."""
