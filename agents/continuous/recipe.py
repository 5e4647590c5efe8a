ContinuousRecipe = None
