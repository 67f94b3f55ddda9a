import robomdp

found = robomdp.check({"state": [0, 0, 1, 1] * 50})
print(found.verdict, found.markov.verdict)  # fail fail
print(round(found.markov.effect, 2), found.markov.remedies[0].advice)  # 0.69 keep 1 step of history
from matplotlib.figure import Figure

from robomdp.report.check_page import write_page
from robomdp.report.figures import style
from robomdp.report.page import Section

with style():
    figure = Figure((6, 3))
    figure.subplots().plot([12.4, 12.1, 11.6])
write_page("report.html", found, "Trial 7", [Section("Battery", "Volts after each run.", figure)])
