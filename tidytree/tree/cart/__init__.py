"""The rpart-exact tree builder, and bagging."""
