// Draws the arena. It runs one tick behind the server, and glides from the last tick but one to the last.
/* exported Scene */

class Scene {
  constructor(canvas) {
    this.canvas = canvas;
    this.pen = canvas.getContext('2d');
    this.rules = {width: 1600, height: 900};
    this.view = {scale: 1, x: 0, y: 0};
    this.sprites = new Map();
    this.reset(0);
  }

  reset(you) {
    this.you = you;
    this.ships = new Map();
    this.orbs = [];
    this.sparks = [];
    this.tickTime = 0;
  }

  colourOf(player) {
    if (player.id === this.you) return '#4df0c0';
    const colours = ['#ff6b9d', '#a78bfa', '#5ea8ff', '#ff6b6b', '#c5e84f', '#f078f0', '#ff9457'];
    return player.drone ? '#7f8db8' : colours[player.id % colours.length];
  }

  update(players, orbs) {
    this.tickTime = performance.now();
    this.sparks = this.sparks.filter(spark => this.tickTime - spark.born < 500);
    this.ships = new Map(players.map(player => {
      const old = this.ships.get(player.id) || {...player, heading: 0, trail: []};
      const [dx, dy] = [player.x - old.x, player.y - old.y];
      const heading = Math.hypot(dx, dy) > 2 ? Math.atan2(dy, dx) : old.heading;
      const from = {x: old.x, y: old.y};
      return [player.id, {...player, from, heading, trail: [...old.trail.slice(-13), from]}];
    }));
    this.orbs = orbs.map(([x, y], i) => {
      const old = this.orbs[i] || {x, y};
      const gold = i % this.rules.goldEvery === 0;
      const taken = Math.hypot(x - old.x, y - old.y) > 60;
      if (taken) this.sparks.push({x: old.x, y: old.y, gold, born: this.tickTime});
      return {x, y, gold, from: taken ? {x, y} : {x: old.x, y: old.y}};
    });
  }

  /** From a place in the window to one in the arena. */
  locate(clientX, clientY) {
    const box = this.canvas.getBoundingClientRect();
    const {scale, x, y} = this.view;
    return {
      x: ((clientX - box.left) * devicePixelRatio - x) / scale,
      y: ((clientY - box.top) * devicePixelRatio - y) / scale,
    };
  }

  draw(time) {
    const share = Math.min(1, Math.max(0, (time - this.tickTime) / this.rules.tick));
    const glide = ({from, x, y}) => ({x: from.x + (x - from.x) * share, y: from.y + (y - from.y) * share});
    this.fit();
    this.drawFloor();
    for (const ship of this.ships.values()) this.drawWake(ship, glide(ship), time);
    this.orbs.forEach((orb, i) => this.drawOrb(orb, glide(orb), time / 300 + i));
    for (const spark of this.sparks) this.drawSpark(spark, Math.max(0, time - spark.born) / 500);
    for (const ship of this.ships.values()) this.drawShip(ship, glide(ship), time);
  }

  fit() {
    const {canvas, pen, rules} = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map(size => Math.round(size * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, {width, height});
    const scale = Math.min(width / rules.width, height / rules.height);
    this.view = {scale, x: (width - rules.width * scale) / 2, y: (height - rules.height * scale) / 2};
    pen.resetTransform();
    pen.clearRect(0, 0, width, height);
    pen.setTransform(scale, 0, 0, scale, this.view.x, this.view.y);
    pen.lineCap = pen.lineJoin = 'round';
  }

  stroke(colour, width, alpha, trace) {
    Object.assign(this.pen, {strokeStyle: colour, lineWidth: width, globalAlpha: alpha});
    this.pen.beginPath();
    trace(this.pen);
    this.pen.stroke();
    this.pen.globalAlpha = 1;
  }

  line(from, to, colour, width, alpha) {
    this.stroke(colour, width, alpha, pen => {
      pen.moveTo(from.x, from.y);
      pen.lineTo(to.x, to.y);
    });
  }

  ring(at, radius, colour, width, alpha) {
    this.stroke(colour, width, alpha, pen => pen.arc(at.x, at.y, radius, 0, 2 * Math.PI));
  }

  /** A gradient for each orb in each frame would be slow, so each colour's is drawn once. */
  glow(at, radius, colour) {
    if (!this.sprites.has(colour)) {
      const sprite = Object.assign(document.createElement('canvas'), {width: 128, height: 128});
      const pen = sprite.getContext('2d');
      const fade = pen.createRadialGradient(64, 64, 0, 64, 64, 64);
      for (const [stop, alpha] of [[0, 'b0'], [0.4, '38'], [1, '00']]) fade.addColorStop(stop, colour + alpha);
      pen.fillStyle = fade;
      pen.fillRect(0, 0, 128, 128);
      this.sprites.set(colour, sprite);
    }
    this.pen.drawImage(this.sprites.get(colour), at.x - radius, at.y - radius, 2 * radius, 2 * radius);
  }

  drawFloor() {
    const {width, height} = this.rules;
    this.pen.fillStyle = '#0d1430';
    this.pen.fillRect(0, 0, width, height);
    for (let x = 0; x <= width; x += 100) this.line({x, y: 0}, {x, y: height}, '#18224a', 1.5, 1);
    for (let y = 0; y <= height; y += 100) this.line({x: 0, y}, {x: width, y}, '#18224a', 1.5, 1);
    for (const radius of [100, 300]) this.ring({x: width / 2, y: height / 2}, radius, '#1c2858', 3, 1);
  }

  drawOrb(orb, at, phase) {
    const colour = orb.gold ? '#ffcb52' : '#58c4ff';
    const radius = this.rules.orbRadius * (orb.gold ? 1.2 : 0.75) * (1 + 0.12 * Math.sin(phase));
    const tail = {x: at.x + 3 * (orb.from.x - orb.x), y: at.y + 3 * (orb.from.y - orb.y)};
    this.line(at, tail, colour, radius, 0.4);
    this.glow(at, radius * 4, colour);
    this.ring(at, radius / 2, colour, radius, 1);
    this.ring(at, radius / 4, '#ffffff', radius / 2, 0.9);
  }

  drawSpark(spark, age) {
    if (age < 1) this.ring(spark, 12 + 46 * age, spark.gold ? '#ffcb52' : '#58c4ff', 4 * (1 - age), 1 - age);
  }

  drawWake(ship, at, time) {
    const colour = this.colourOf(ship);
    const points = [...ship.trail, at];
    for (let first = 0; first < points.length - 1; first += 2) {
      const width = this.rules.radius * (ship.dashing ? 1.2 : 0.7) * (first + 2) / points.length;
      this.stroke(colour, width, 0.09, pen => points.slice(first).forEach(({x, y}) => pen.lineTo(x, y)));
    }
    if (this.rules.magnet <= 0 || ship.stunned) return;
    const pull = 1 - (time / 1400 + ship.id / 3) % 1;
    const own = ship.id === this.you;
    this.ring(at, this.rules.magnet * pull, colour, 2, (own ? 0.7 : 0.3) * (1 - pull));
    if (!own) return;
    this.pen.setLineDash([4, 12]);
    this.ring(at, this.rules.magnet, colour, 3, 0.7);
    this.pen.setLineDash([]);
  }

  drawShip(ship, at, time) {
    const {pen, rules: {radius}} = this;
    const colour = this.colourOf(ship);
    this.glow(at, radius * (ship.dashing ? 4 : 2.8), colour);
    pen.save();
    pen.translate(at.x, at.y);
    pen.rotate(ship.stunned ? time / 70 : ship.heading);
    this.stroke(ship.stunned ? '#ffffff' : colour, 4, 1, () => {
      for (const [x, y] of [[1.15, 0], [-0.8, 0.85], [-0.4, 0], [-0.8, -0.85]]) pen.lineTo(x * radius, y * radius);
      pen.closePath();
      pen.fillStyle = ship.drone ? '#0d1430' : colour;
      pen.fill();
    });
    this.ring({x: radius / 6, y: 0}, radius / 10, ship.drone ? colour : '#0d1430', radius / 5, 1);
    pen.restore();
    Object.assign(pen, {font: '600 19px system-ui, sans-serif', textAlign: 'center'});
    pen.fillStyle = ship.drone ? colour : '#e6ecff';
    const margin = Math.min(240, pen.measureText(ship.name).width) / 2 + 8;
    const x = Math.min(Math.max(at.x, margin), this.rules.width - margin);
    pen.fillText(ship.name, x, at.y < 3 * radius ? at.y + radius + 26 : at.y - radius - 14, 240);
  }
}
