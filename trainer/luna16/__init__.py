"""LUNA16's tables, and its rules for scoring nodule findings in chest CT."""
