/** Those who have asked to hear of one kind of event. */
export class Listeners<Event> {
  private readonly all = new Set<(event: Event) => void>();

  /** Returns the function that removes it. */
  add(listener: (event: Event) => void): () => void {
    this.all.add(listener);
    return () => void this.all.delete(listener);
  }

  /** What a listener throws is reported as uncaught, but only once the others have heard, and the caller is done. */
  emit(event: Event): void {
    for (const listener of [...this.all]) {
      try {
        listener(event);
      } catch (error) {
        setTimeout(() => {
          throw error;
        });
      }
    }
  }
}
