// The strips under the robot, and the learning curve.

const INK = "#1f2933", GREY = "#616e7c", LINE = "#d9dee3";
const BLUE = "#2a6fb0", ORANGE = "#e07b12", GREEN = "#18a058", RED = "#c0231d";
const LABEL_PX = 96, LEGEND_PX = 18, AXIS_PX = 16, GAP_PX = 7;
const VELOCITIES = [["forward", "m/s", 0.05], ["left", "m/s", 0.05], ["turn", "rad/s", 0.2]];

// A cleared canvas, measured in CSS pixels.
function prepare(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  // Drawn by the CPU, so that the strips do not queue up behind the 3D scene.
  const pen = canvas.getContext("2d", { willReadFrequently: true });
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  return { pen, width, height };
}

function write(pen, text, x, y, colour = GREY, align = "left", maxWidth = undefined) {
  pen.fillStyle = colour;
  pen.textAlign = align;
  pen.fillText(text, x, y, maxWidth);
}

function fill(pen, colour, ...rectangle) {
  pen.fillStyle = colour;
  pen.fillRect(...rectangle);
}

// Rows that share an axis of steps.
class Strip {
  constructor(canvas, strips, cursor) {
    Object.assign(this, prepare(canvas), { strips, cursor });
    this.stepPx = (this.width - LABEL_PX) / strips.width;
    this.present = Math.max(Math.ceil(cursor) - 1, 0);
    this.rowsPx = this.height - LEGEND_PX - AXIS_PX;
    this.top = LEGEND_PX;
  }

  x(step) {
    return LABEL_PX + step * this.stepPx;
  }

  legend(entries) {
    let x = LABEL_PX;
    for (const [text, colour] of entries) {
      fill(this.pen, colour, x, 5, 10, 8);
      write(this.pen, text, x + 14, 10);
      x += this.pen.measureText(text).width + 26;
    }
  }

  shade(flags, colour) {
    flags.forEach((isSet, step) => {
      if (isSet) fill(this.pen, colour, this.x(step), LEGEND_PX, this.stepPx, this.rowsPx);
    });
  }

  footfall(heightPx) {
    const { feet, contacts, steps } = this.strips;
    const rowPx = heightPx / feet.length;
    feet.forEach((name, foot) => {
      const y = this.top + foot * rowPx;
      write(this.pen, name, 0, y + rowPx / 2, GREY, "left", LABEL_PX - 6);
      const tickPx = (this.stepPx * steps.length) / contacts[foot].length;
      for (const run of contacts[foot].matchAll(/1+/g)) {
        fill(this.pen, GREEN, LABEL_PX + run.index * tickPx, y + 2, run[0].length * tickPx, rowPx - 4);
      }
    });
    this.top += heightPx;
  }

  // `lines` are values and their colour. The first one's present value is written out.
  plot(name, unit, lines, heightPx, mustShow) {
    const { pen } = this;
    const top = this.top + GAP_PX, bottom = this.top + heightPx - 2;
    const values = [...lines.flatMap(([line]) => line.filter((value) => value !== null)), ...mustShow];
    const low = Math.min(...values), high = Math.max(...values);
    const y = (value) => bottom - ((value - low) / (high - low || 1)) * (bottom - top);
    const middle = (top + bottom) / 2;
    write(pen, name, 0, middle - 6);
    write(pen, `${lines[0][0][this.present]?.toFixed(2).replace("-0.00", "0.00") ?? "-"} ${unit}`, 0, middle + 7, INK);
    write(pen, high.toFixed(2), LABEL_PX - 3, top + 3, "#9aa5b1", "right");
    write(pen, low.toFixed(2), LABEL_PX - 3, bottom - 3, "#9aa5b1", "right");
    fill(pen, LINE, LABEL_PX, y(Math.min(Math.max(0, low), high)), this.width, 1);
    for (const [line, colour] of lines.toReversed()) {
      pen.beginPath();
      line.forEach((value, step) => {
        if (value === null) return;
        pen[line[step - 1] == null ? "moveTo" : "lineTo"](this.x(step), y(value));
        pen.lineTo(this.x(step + 1), y(value));
      });
      pen.strokeStyle = colour;
      pen.lineWidth = 1.5;
      pen.stroke();
    }
    this.top += heightPx;
  }

  finish() {
    const y = this.height - AXIS_PX / 2;
    write(this.pen, "step", 0, y);
    this.strips.steps.forEach((number, step) => {
      if (number === 0) fill(this.pen, GREY, this.x(step), LEGEND_PX, 1, this.rowsPx);
      if (number % 5 === 4) write(this.pen, number + 1, this.x(step + 0.5), y, GREY, "center");
    });
    fill(this.pen, INK, this.x(this.cursor) - 1, LEGEND_PX, 1.5, this.rowsPx);
  }
}

export function drawStrips(footfallCanvas, velocityCanvas, strips, cursor) {
  const left = new Strip(footfallCanvas, strips, cursor);
  left.legend([["foot down", GREEN], ["late step", "#f7d794"], ["fall", "#f0a8a5"]]);
  left.shade(strips.late, "#f7d794");
  left.shade(strips.fell, "#f0a8a5");
  const plots = strips.voltage ? 2 : 1;
  const plotPx = strips.contacts ? left.rowsPx * (strips.voltage ? 0.24 : 0.33) : left.rowsPx / plots;
  if (strips.contacts) left.footfall(left.rowsPx - plots * plotPx);
  left.plot("reward", "", [[strips.reward, BLUE]], plotPx, [0]);
  if (strips.voltage) {
    const volts = strips.voltage.find((value) => value !== null) ?? 0;
    left.plot("supply", "V", [[strips.voltage, RED]], plotPx, [volts - 0.1, volts + 0.1]);
  }
  left.finish();

  const right = new Strip(velocityCanvas, strips, cursor);
  const achieved = strips.is_estimated ? "achieved, by leg odometry" : "achieved";
  right.legend([[achieved, BLUE], ...(strips.commanded ? [["commanded", ORANGE]] : [])]);
  VELOCITIES.forEach(([name, unit, least], axis) => {
    const lines = [[strips.achieved[axis], BLUE]];
    if (strips.commanded) lines.push([strips.commanded[axis], ORANGE]);
    right.plot(name, unit, lines, right.rowsPx / VELOCITIES.length, [-least, least]);
  });
  right.finish();
}

export function drawCurve(canvas, points) {
  const { pen, width, height } = prepare(canvas);
  const returns = points.map((point) => point.predicted_return);
  const low = Math.min(...returns), high = Math.max(...returns), steps = points.at(-1).steps;
  const left = 40, top = 8, bottom = height - AXIS_PX - 4;
  fill(pen, LINE, left, bottom + 3, width, 1);
  write(pen, high.toFixed(2), left - 6, top, GREY, "right");
  write(pen, low.toFixed(2), left - 6, bottom, GREY, "right");
  write(pen, "0", left, height - 6);
  write(pen, `${steps.toLocaleString("en")} steps`, width, height - 6, GREY, "right");
  pen.beginPath();
  for (const point of points) {
    const x = left + (point.steps / steps) * (width - left - 4);
    const y = bottom - ((point.predicted_return - low) / (high - low || 1)) * (bottom - top);
    pen.lineTo(x, y);
    fill(pen, BLUE, x - 1.5, y - 1.5, 3, 3);
  }
  pen.strokeStyle = BLUE;
  pen.stroke();
}
