"""The walk-forward back-test: each cohort's picks are made first, and its outcomes opened after."""
