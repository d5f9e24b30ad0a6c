"""From what the user gives to the rows that learners take."""
