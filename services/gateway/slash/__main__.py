from hearth.services.gateway.slash.registry import reference

print(reference(), end="")
