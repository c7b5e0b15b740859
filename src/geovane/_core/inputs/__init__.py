"""From a user's table to checked arrays: columns, locations, dates and targets."""
