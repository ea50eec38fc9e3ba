"""What a scheme's rounds say about any schedule, and how surely.

`evidence` lays the rounds out, an `account` fits one picture of providers to them, `timing` finds lags and shifts, and
`outlook` weighs several accounts. It may import `surrogate`'s model of providers.
"""
