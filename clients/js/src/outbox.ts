/** With this much unacknowledged, a client sends no more, so that the server can always read its acks and pings. */
const windowFrames = 256;
const windowBytes = 256 * 1024;

/** The frames that the server has not acknowledged, oldest first. Each begins with its kind. */
export class Outbox {
  /** Of all that is kept. */
  bytes = 0;
  private acknowledged = 0;
  /** Those that the server may have, of which the current socket has been given the first `written`. */
  private sent: Uint8Array[] = [];
  private written = 0;
  private writtenBytes = 0;
  /** Those that no socket has been given. A set keeps its order, and lets any go at once. */
  private readonly waiting = new Set<Uint8Array>();

  add(frame: Uint8Array): void {
    this.waiting.add(frame);
    this.bytes += frame.length;
  }

  /** False if the server may have it already. */
  withdraw(frame: Uint8Array): boolean {
    if (!this.waiting.delete(frame)) return false;
    this.bytes -= frame.length;
    return true;
  }

  isWindowFull(): boolean {
    return this.written >= windowFrames || this.writtenBytes >= windowBytes;
  }

  /** The next for the current socket. */
  take(): Uint8Array|undefined {
    let frame = this.sent[this.written];
    if (!frame) {
      [frame] = this.waiting;
      if (!frame) return undefined;
      this.waiting.delete(frame);
      this.sent.push(frame);
    }
    this.written++;
    this.writtenBytes += frame.length;
    return frame;
  }

  /** False for a count that the server cannot have reached, or has been past. */
  acknowledge(count: number): boolean {
    const newly = count - this.acknowledged;
    if (newly < 0 || newly > this.sent.length) return false;
    const freed = this.sent.splice(0, newly).reduce((sum, frame) => sum + frame.length, 0);
    this.acknowledged = count;
    this.bytes -= freed;
    this.written = Math.max(0, this.written - newly);
    this.writtenBytes = Math.max(0, this.writtenBytes - freed);
    return true;
  }

  /** There is a new socket, which has been given nothing. */
  rewind(): void {
    this.written = this.writtenBytes = 0;
  }
}
