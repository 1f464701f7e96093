"""Text as the services write it, and what people read. Python and the pages are held to the same samples."""

#: English, as read in English, as read in Spanish.
SAMPLES = [
    (
        "U1, U2 stopped at cut-01: sender-rejected. Choose manual, scrap.",
        "U1, U2 stopped at cut-01: rejected. Choose manual, scrap.",
        "Paro de U1, U2 en cut-01: rechazo. Elija: manual, desechar.",
    ),
    (
        "Take U1 and 1,200 more off the line (route-cancelled). U1: last seen at cut.1. Steps not done: "
        "a, b.",
        "Take U1 and 1,200 more off the line (route cancelled). U1: last seen at cut.1. Steps not done: "
        "a, b.",
        "Retire U1 y 1,200 más de la línea (ruta cancelada). U1: última ubicación, cut.1. Pasos sin "
        "hacer: a, b.",
    ),
    ("leakRate was not measured", None, "leakRate no se midió"),
    ("U1: start → qa, by hand in place of cut-01", None, "U1: inicio → qa, a mano en lugar de cut-01"),
    (
        "U1: scrapped. U2: on hold (Cracked). Nothing was packed. Set them aside.",
        None,
        "U1: desechada. U2: bajo retención (Cracked). No se empacó nada. Apártelas.",
    ),
    (
        "This needs the role quality at the site s1. Ask an admin to grant it.",
        None,
        "Esto requiere el rol quality en la planta s1. Pídalo a un administrador.",
    ),
    # People's and machines' own words stay, even where they look like a message, a code or a placeholder.
    ("Note: jam → scrap", None, "Note: jam → scrap"),
    (
        "cut-01, critical alarm: Door {machine} $& open. Try again soon.\nsender-rejected",
        None,
        "cut-01, alarma (crítica): Door {machine} $& open. Try again soon.\nsender-rejected",
    ),
    ("Why did p1 stop? It reported: Quantity", None, "¿Por qué se detuvo p1? Reportó: Quantity"),
    (
        "U1: rework (Bent (a lot). Queued.), then back to leak",
        None,
        "U1: retrabajo (Bent (a lot). Queued.), y de regreso a leak",
    ),
    ("No catalog has this sentence on file.", None, "No catalog has this sentence on file."),
]
