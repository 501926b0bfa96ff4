"""Text that is composed: the target is named once, and each claim about it is checked before it is said."""
