"""Average reward, solved as a series of problems of total reward."""
