"""What a project does with its optimizers, and which class each should become."""
