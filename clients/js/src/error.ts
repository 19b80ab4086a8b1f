/** A failure with a code that programs can test: a handler's own, or one of those that the manual lists. */
export class MoltError extends Error {
  constructor(readonly code: string, message: string) {
    super(message);
    this.name = 'MoltError';
  }
}
