"""One file per workflow. An action reports through callbacks and returns a result. It never prints or exits."""
