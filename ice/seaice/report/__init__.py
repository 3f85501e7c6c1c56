"""The pages and figures of the sea-ice job."""
