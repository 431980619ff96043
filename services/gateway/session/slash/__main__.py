from hearth.services.gateway.session.slash.registry import reference

print(reference(), end="")
