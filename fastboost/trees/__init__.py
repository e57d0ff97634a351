"""Growing trees, and the classifier made of one."""
