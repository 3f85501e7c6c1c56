"""The tables, figures and page of the melt job."""
