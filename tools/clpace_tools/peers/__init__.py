"""The engines that `clpace bench --against` times beside clpace."""
