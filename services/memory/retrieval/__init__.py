"""From a query to the records, facts and notes that bear on it."""
