"""From a request to its token ids: plan, normalise, render and encode."""
