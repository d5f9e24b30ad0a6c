"""What is learnt: classes, tags or quantities. Each task fills in the steps of one pipeline."""
