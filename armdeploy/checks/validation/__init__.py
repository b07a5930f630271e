"""The rules that find faults in a factory itself, whichever source it comes from."""
