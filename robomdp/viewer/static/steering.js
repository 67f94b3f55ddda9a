// Driving by keys and buttons. The robot walks only while one is held and the tab has the focus.

const REPEAT_MS = 50;
// The axis (forward, left, turn) and the sign, by the key's place on the keyboard.
const DIRECTIONS = {
  KeyW: [0, 1], ArrowUp: [0, 1], KeyS: [0, -1], ArrowDown: [0, -1],
  KeyZ: [1, 1], KeyC: [1, -1],
  KeyA: [2, 1], ArrowLeft: [2, 1], KeyD: [2, -1], ArrowRight: [2, -1],
};
const THROTTLE_CHANGES = { "+": 1, "=": 1, "-": -1 };

export class Steering {
  isEnabled = false;
  #held = new Set();
  #report;
  #throttle = document.getElementById("throttle");
  #buttons = document.querySelectorAll("[data-key]");

  constructor(report) {
    this.#report = report;
    for (const button of this.#buttons) {
      const key = button.dataset.key;
      button.onpointerdown = (event) => event.button === 0 && this.#press(key);
      button.onpointerup = button.onpointerleave = button.onpointercancel = () => this.#lift(key);
    }
    this.#throttle.oninput = () => this.#showThrottle();
    document.addEventListener("visibilitychange", () => this.release());
    window.addEventListener("blur", () => this.release());
    setInterval(() => this.#renew(), REPEAT_MS);
  }

  listenTo(view) {
    view.addEventListener("keydown", (event) => this.#onKeyDown(event), true);
    view.addEventListener("keyup", (event) => this.#lift(event.code), true);
    // After each of these, the release of a key may never be reported.
    for (const type of ["contextmenu", "pagehide"]) view.addEventListener(type, () => this.release());
  }

  release() {
    if (!this.#held.size) return;
    this.#held.clear();
    this.#send();
  }

  #onKeyDown(event) {
    if (!this.isEnabled) return;
    if (event.metaKey || event.ctrlKey || event.altKey) {
      this.release();
    } else if (event.code in DIRECTIONS) {
      event.preventDefault();
      event.stopPropagation(); // viser would move the camera
      if (!event.repeat) this.#press(event.code); // after a stop, a key has to be pressed anew
    } else if (event.key in THROTTLE_CHANGES) {
      this.#throttle.stepUp(THROTTLE_CHANGES[event.key]);
      this.#showThrottle();
    }
  }

  #press(key) {
    if (!this.isEnabled) return;
    this.#held.add(key);
    this.#send();
  }

  #lift(key) {
    if (this.#held.delete(key)) this.#send();
  }

  #renew() {
    if (!document.hasFocus() || document.hidden) this.release();
    else if (this.#held.size) this.#send();
  }

  #send() {
    const sums = [0, 0, 0];
    for (const key of this.#held) {
      const [axis, sign] = DIRECTIONS[key];
      sums[axis] += sign;
    }
    for (const button of this.#buttons) {
      const [axis, sign] = DIRECTIONS[button.dataset.key];
      button.classList.toggle("held", sums[axis] * sign > 0);
    }
    this.#report({ shares: sums.map(Math.sign), throttle: this.#throttle.value / 100 });
  }

  #showThrottle() {
    document.getElementById("throttle-text").textContent = `${this.#throttle.value}%`;
  }
}
