"""The dates on which each cell loses its ice and gains it again: their rule, forecast, file layout and scores."""
