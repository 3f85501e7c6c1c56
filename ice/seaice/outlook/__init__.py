"""Forecasts of extent from time series, and the Sea Ice Outlook that is made from them."""
